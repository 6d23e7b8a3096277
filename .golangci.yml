version: "2"

run:
  timeout: 10m
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - nilnesserr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down: cmd, web, api, retrieval, compartments, labels,
    # migrations, internal. Tests, and the helpers for tests, benchmarks and
    # the commands that call a server, may import anything.
    depguard:
      rules:
        labels:
          list-mode: strict
          files: ["${config-path}/labels/**", "!$test"]
          allow: [$gostd, github.com/ringfence/ringfence/labels]
        web:
          files: ["${config-path}/web/**", "!$test", "!**/*test/*.go"]
          deny:
            - { pkg: github.com/ringfence/ringfence/cmd, desc: imports point down }
        api:
          files: ["${config-path}/api/**", "!$test", "!**/*test/*.go"]
          deny:
            - { pkg: github.com/ringfence/ringfence/web, desc: imports point down }
        retrieval:
          files: ["${config-path}/retrieval/**", "!$test", "!**/*test/*.go"]
          deny:
            - { pkg: github.com/ringfence/ringfence/web, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/api, desc: imports point down }
        compartments:
          files: ["${config-path}/compartments/**", "!$test", "!**/*test/*.go"]
          deny:
            - { pkg: github.com/ringfence/ringfence/web, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/api, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/retrieval, desc: imports point down }
        migrations:
          files: ["${config-path}/migrations/**", "!$test", "!**/*test/*.go"]
          deny:
            - { pkg: github.com/ringfence/ringfence/web, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/api, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/retrieval, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/compartments, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/labels, desc: imports point down }
        internal:
          files: ["${config-path}/internal/**", "!$test", "!**/internal/bench/**", "!**/internal/demo/**", "!**/internal/ingest/**", "!**/internal/terminal/**", "!**/internal/*test/**"]
          deny:
            - { pkg: github.com/ringfence/ringfence/web, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/api, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/retrieval, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/compartments, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/labels, desc: imports point down }
            - { pkg: github.com/ringfence/ringfence/migrations, desc: imports point down }
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [bodyclose]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
