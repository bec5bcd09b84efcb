package sim

import (
	"fmt"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/dump"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// importGifts has a node import that many lines for the first errand key. upset comes while its first call is out.
// The oracle checks that each line's command runs once.
func (s *story) importGifts(n *node, count int, upset func()) *sharddpb.ImportResponse {
	request := &sharddpb.ImportRequest{Id: "gifts", Operation: opGive, FirstLine: 1}
	for i := range count {
		request.Lines = fmt.Appendf(request.Lines, "{\"key\":%q,\"arg\":%d}\n", errandKey(0), 1+i)
	}
	m := s.machines[machineName]
	load := dump.NewLoad(m, m.Operation([]byte(opGive)), request)
	for keys := load.Round(); len(keys) > 0; keys = load.Round() {
		finished := false
		call := &route.Call{
			Request: route.Request{Space: spaceName, Key: keys[0].Key, Operation: wire.OpImport, Argument: load.Argument(keys[0])},
			Notify:  func() { finished = true },
		}
		n.do(n.life, func() { n.life.host.Calls().Start(call) })
		upset()
		upset = func() {}
		s.until("answer the import", func() bool { return finished })
		_, err := load.Take(keys[0], call.Outcome.Result)
		s.expect(err == nil && call.Outcome.Err == nil, "the import failed: %v, %v", call.Outcome.Err, err)
	}
	return load.Response()
}

func TestImportedLinesRunOnceWhereverTheirKeyGoes(t *testing.T) {
	for name, upset := range map[string]func(s *story, group base.GroupID){
		"split":    func(s *story, group base.GroupID) { s.succeeds(s.split(group, errandKey(0))) },
		"merge":    func(s *story, _ base.GroupID) { s.succeeds(s.merge(s.shards()[0])) },
		"transfer": func(s *story, group base.GroupID) { s.succeeds(s.transfer(group, s.nodes[1])) },
		"move":     func(s *story, group base.GroupID) { s.succeeds(s.move(group, s.nodes[1:]...)) },
		"restart":  func(s *story, _ base.GroupID) { s.restart(s.nodes[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, 4, nil, func(s *story) {
				group := s.space("b")[1]
				s.succeeds(s.move(group, s.nodes[:3]...))
				s.lead(group, s.nodes[0])
				gateway := s.nodes[3]
				parcels := s.watch(func(p packet) bool { return p.from == gateway && p.note.GetParcel() != nil })
				receipts := s.hold(func(p packet) bool { return p.to == gateway && p.note.GetReceipt() != nil })
				s.importGifts(gateway, 5, func() {
					s.until("run the lines", func() bool { return len(receipts.caught) > 0 })
					upset(s, group)
					s.lift(receipts)
				})
				again := s.importGifts(s.nodes[2], 8, func() {})
				s.expect(again.GetSkipped() == 5 && again.GetLoaded() == 3, "the repeat came to %v", again)
				s.lift(parcels)
				s.replay(parcels)
				s.passTimeouts(1)
				given := s.errand(opFollow, 0)
				s.expect(given == 8, "%d lines took effect", given)
			})
		})
	}
}
