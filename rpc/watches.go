package rpc

import (
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// openWatches is the watches that one stream has placed and that have not ended. A client that is
// closed or killed cancels none, so the stream's end does. It belongs to the loop.
type openWatches map[*sharddpb.Parcel]struct{}

// track notes a parcel if it is a watch, and returns the function that is to take its receipts.
func (o openWatches) track(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt)) func(*sharddpb.Receipt) {
	if parcel.GetWatch() == nil || wire.Cancels(parcel.GetWatch()) {
		return reply
	}
	o[parcel] = struct{}{}
	return func(receipt *sharddpb.Receipt) {
		if !receipt.GetHeld() {
			delete(o, parcel)
		}
		reply(receipt)
	}
}

func (o openWatches) cancelAll(host Host) {
	for parcel := range o {
		watch := &sharddpb.Watch{Key: parcel.GetWatch().GetKey(), Token: parcel.GetWatch().GetToken(), Cancel: true}
		cancel, refused := host.Vet(&sharddpb.Parcel{Shard: parcel.GetShard(), Machine: parcel.GetMachine(), Watch: watch})
		if refused == nil {
			host.Submit(cancel, func(*sharddpb.Receipt) {})
		}
	}
}
