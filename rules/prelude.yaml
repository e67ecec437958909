# Named patterns and functions for any pack: `import: [prelude]`.
version: 1
define:
  is_last(axis, x): positive(axis, x) == rank(x) - 1
