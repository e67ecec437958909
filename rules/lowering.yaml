# The lowerings: other ways to write a node, for any target or older opset that refuses it.
version: 1
include: [lowering]
