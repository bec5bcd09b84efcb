package group

import (
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
)

// obeyMeasure tells the controller where a split would halve the shard: its calls at once, or its
// data once a job has looked.
func (r *Replica) obeyMeasure(order *pb.Measure) {
	if order.GetByLoad() {
		cut, _ := r.figures.traffic.halve()
		r.tellMiddle(&pb.Measured{Epoch: uint64(r.meta.Epoch), Middle: []byte(cut), ByLoad: true})
	} else if f := &r.figures; f.middleAfter == 0 && (f.measuring == nil || !f.measuring.WantMiddle) {
		f.middleAfter = r.meta.Applied.Index
	}
}

// measure has a leader's stored data sized up, one job at a time.
func (r *Replica) measure() {
	f := &r.figures
	middle := f.middleAfter != 0 && f.middleAfter <= r.storage.saved.Applied.Index
	if !r.seen.Established || f.measuring != nil || !f.stale && !middle {
		return
	}
	if f.stale = false; middle {
		f.middleAfter = 0
	}
	f.measuring = &job.Measure{Shard: r.storage.saved.Descriptor, WantMiddle: middle}
	r.handOut(f.measuring)
}

// Measured takes back a Measure job.
func (r *Replica) Measured(j *job.Measure) {
	if f := &r.figures; f.measuring == j {
		f.changed = f.changed || f.bytes != j.Bytes || f.epoch != j.Shard.Epoch
		f.measuring, f.bytes, f.epoch = nil, j.Bytes, j.Shard.Epoch
		if j.WantMiddle {
			r.tellMiddle(&pb.Measured{Epoch: uint64(j.Shard.Epoch), Middle: []byte(j.Middle)})
		}
	}
}

func (r *Replica) tellMiddle(measured *pb.Measured) {
	if controller := r.env.Host.ControllerNode(); controller != 0 {
		measured.Shard = uint64(r.group)
		r.tell(controller, &pb.Note{Body: &pb.Note_Measured{Measured: measured}})
	}
}
