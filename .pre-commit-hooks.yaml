- id: rewrite-lint
  name: rewrite lint
  description: Checks rule packs, runs their tests and searches for counterexamples
  entry: rewrite lint --strict
  language: python
  files: (^|/)rules/.*\.ya?ml$
  require_serial: true
