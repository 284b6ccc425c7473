version: "2"
run:
  allow-serial-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocyclo
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    gocyclo:
      min-complexity: 18
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # ST1005: errors here are sentences for an operator, and many start with a name such as AWS or Windows.
      checks: [all, -ST1005]
      dot-import-whitelist: [github.com/windlass-eks/windlass/tests/harness]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
