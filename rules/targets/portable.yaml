# With no target, a model that ran in OpenVINO, OpenCV or tract must still run there. The rules that
# could bring in a form that one of them refuses ask for this target under `when`.
version: 1

targets:
  _portable:
    doc: Any runtime, as none is named.
    when: len(targets) == 0
