package sharddpb_test

import (
	"context"
	"fmt"
	"log"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/testkit/scratch"
	sharddpb "github.com/shardd/shardd/proto"
)

// Plain gRPC is enough to call a machine, from any language. The node that is asked does the routing.
func ExampleDataClient() {
	address, stop := scratch.Cluster() // or `shardd dev`, at 127.0.0.1:7401
	defer stop()

	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	call := func(operation, argument string) {
		response, err := sharddpb.NewDataClient(conn).Call(context.Background(), &sharddpb.CallRequest{
			Space: "kv", Key: []byte("visits"), Operation: operation, Argument: &sharddpb.CallRequest_Json{Json: argument},
		})
		switch {
		case err != nil:
			fmt.Println("the platform refused:", status.Code(err))
		case response.GetError() != nil:
			fmt.Println("the machine refused:", response.GetError().GetName())
		default:
			fmt.Println("result:", response.GetJson())
		}
	}
	call("get", "{}")
	call("incr", "5")
	call("incr", `"five"`)
	// Output:
	// the machine refused: key not found
	// result: 5
	// the platform refused: InvalidArgument
}
