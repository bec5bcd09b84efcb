version: v2
modules:
  - path: proto
  - path: internal/pb
lint:
  use: [BASIC]
breaking:
  use: [WIRE_JSON]
