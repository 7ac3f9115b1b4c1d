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
        # Imports point down this list: cli; spec, planner and launcher; transport; agent; node, pmi, rank and sys.
        cli:
          files:
            - "$all"
            - "!**/cmd/gorun/**"
            - "!**/internal/cli/**"
            - "!$test"
          deny:
            - {pkg: gorun/internal/cli, desc: only the command imports cli}
        spec:
          files:
            - "**/internal/spec/**"
            - "!$test"
          deny:
            - {pkg: gorun/internal/planner, desc: imports must point down}
            - {pkg: gorun/launcher, desc: imports must point down}
            - {pkg: gorun/internal/transport, desc: imports must point down}
            - {pkg: gorun/internal/agent, desc: imports must point down}
        planner:
          files:
            - "**/internal/planner/**"
            - "!**/internal/cluster/**"
            - "!$test"
          deny:
            - {pkg: gorun/launcher, desc: only planner/cluster reaches the nodes}
            - {pkg: gorun/internal/transport, desc: only planner/cluster reaches the nodes}
            - {pkg: gorun/internal/agent, desc: only planner/cluster reaches the nodes}
        transport:
          files:
            - "**/internal/transport/**"
            - "!$test"
          deny:
            - {pkg: gorun/internal/spec, desc: imports must point down}
            - {pkg: gorun/internal/planner, desc: imports must point down}
            - {pkg: gorun/launcher, desc: imports must point down}
        agent:
          files:
            - "**/internal/agent/**"
            - "!$test"
          deny:
            - {pkg: gorun/internal/spec, desc: imports must point down}
            - {pkg: gorun/internal/planner, desc: imports must point down}
            - {pkg: gorun/launcher, desc: imports must point down}
            - {pkg: gorun/internal/transport, desc: imports must point down}
        node-pmi-rank:
          files:
            - "**/internal/node/**"
            - "**/internal/pmi/**"
            - "**/internal/rank/**"
            - "!**/internal/external/**" # it plans, in the place of a coordinator
            - "!$test"
          deny:
            - {pkg: gorun/internal/spec, desc: imports must point down}
            - {pkg: gorun/internal/planner, desc: imports must point down}
            - {pkg: gorun/launcher, desc: imports must point down}
            - {pkg: gorun/internal/transport, desc: imports must point down}
            - {pkg: gorun/internal/agent, desc: imports must point down}
        sys:
          list-mode: lax
          files:
            - "**/internal/sys/**"
            - "!$test"
          allow: [gorun/internal/sys]
          deny:
            - {pkg: gorun/internal, desc: imports must point down}
            - {pkg: gorun/launcher, desc: imports must point down}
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
