version: v2
plugins:
  - local: bin/tools/protoc-gen-go
    out: .
    opt: module=github.com/shardd/shardd
  - local: bin/tools/protoc-gen-go-grpc
    out: .
    opt: module=github.com/shardd/shardd
  - local: bin/tools/protoc-gen-go-vtproto
    out: .
    opt:
      - module=github.com/shardd/shardd
      - features=marshal+unmarshal+size
