// Command filed is a file service that checks fencing tokens, so that a client that has lost its
// lock without knowing it can do no harm. It never talks to shardd: it only remembers the highest
// token that it has seen for each file. Guard a file with the same lock every time.
//
//	filed -dir files &
//	shardctl lock run lock report -- sh -c \
//		'curl -f -T report.txt -H "Fencing-Token: $SHARDD_FENCING_TOKEN" 127.0.0.1:7480/report.txt'
//
// PUT /NAME replaces a file, and needs a token. GET /NAME returns it. Send the token with a GET
// too if you will write back what you read: that shuts earlier holders out from then on. A token
// below the highest gets 409 Conflict.
//
// There is no authentication, and a directory is for one filed at a time.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"
	"time"
)

func main() {
	dir := flag.String("dir", "files", "keep the files and their tokens in `DIR`")
	address := flag.String("listen", "127.0.0.1:7480", "serve at `HOST:PORT`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: name the directory with -dir", flag.Arg(0))
	}
	// The port comes first, so that a second start by mistake leaves the first one's uploads alone.
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	s, err := openStore(*dir)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving %s at http://%s", *dir, listener.Addr())
	server := http.Server{Handler: routes(s), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}
