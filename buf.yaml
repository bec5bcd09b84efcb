version: v2
modules:
  # Users generate code from this one, so its names are promises as well as its bytes.
  - path: proto
    lint:
      use: [BASIC, COMMENT_ENUM, COMMENT_MESSAGE, COMMENT_RPC, COMMENT_SERVICE]
    breaking:
      use: [PACKAGE]
  # What nodes store and send each other. A field may go if its number and name are reserved. A message
  # may not, since one with a new name would be compared with nothing.
  - path: internal/pb
    lint:
      use: [BASIC]
    breaking:
      use: [WIRE_JSON, PACKAGE_ENUM_NO_DELETE, PACKAGE_MESSAGE_NO_DELETE, PACKAGE_NO_DELETE, PACKAGE_SERVICE_NO_DELETE, RPC_NO_DELETE]
