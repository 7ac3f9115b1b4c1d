version: "2"

run:
  build-tags: [system]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet (all of "go vet"), ineffassign, staticcheck, unused
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - lll
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  settings:
    depguard:
      rules:
        pure:
          files: ["**/placement/**", "**/omp/**", "!$test"]
          deny:
            - {pkg: os, desc: this package is pure}
            - {pkg: syscall, desc: this package is pure}
            - {pkg: golang.org/x/sys, desc: this package is pure}
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - {pattern: '^(fmt\.Print.*|log\.(Print|Fatal).*|print|println)$', msg: only internal/cli prints}
    gocognit:
      min-complexity: 25
    gocritic:
      disabled-checks: [dupSubExpr] # fires on the code that cgo generates
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '(^internal/cli/|_test\.go$)', linters: [forbidigo]}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
