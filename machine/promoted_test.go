package machine_test

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
)

type (
	stamped struct {
		time.Time
		Who string
	}
	// signed has methods of its own, which hide the promoted ones.
	signed struct {
		time.Time
		who string
	}
	signedJSON struct {
		At  time.Time
		Who string `json:",omitempty"`
	}
	// halfSigned writes itself as signed does, and is read by the promoted method.
	halfSigned struct {
		time.Time
		Who string
	}
	// Tolerant only reads itself.
	Tolerant struct{ N int }
	Packed   struct{ N byte }
)

func (s signed) MarshalJSON() ([]byte, error) { return json.Marshal(signedJSON{s.Time, s.who}) }

func (s *signed) UnmarshalJSON(text []byte) error {
	var in signedJSON
	err := json.Unmarshal(text, &in)
	*s = signed{in.At, in.Who}
	return err
}

func (h halfSigned) MarshalJSON() ([]byte, error) { return json.Marshal(signedJSON{h.Time, h.Who}) }

func (t *Tolerant) UnmarshalJSON(text []byte) error {
	type plain Tolerant
	return json.Unmarshal(text, (*plain)(t))
}

func (p *Packed) AppendPacked(dst []byte) []byte { return append(dst, p.N) }

func (p *Packed) Unpack(data []byte) error {
	for _, p.N = range data {
	}
	return nil
}

func TestAPromotedMethodMayLoseNoField(t *testing.T) {
	const lost = "so field Who is lost"
	refused[stamped](t, lost)
	refused[[]*stamped](t, lost)
	refused[struct{ Last map[string]stamped }](t, lost)
	refused[struct{ stamped }](t, lost)
	refused[halfSigned](t, lost)
	refused[map[stamped]int](t, lost)
	refused[struct {
		*big.Int
		Who []string `json:",omitempty"`
	}](t, lost)
	refused[struct {
		netip.Addr `json:"addr"`
		Who        *time.Time
	}](t, lost)
	refused[struct {
		Tolerant
		Who string
	}](t, lost)
	refused[struct {
		Packed
		Who string
	}](t, lost)
	refused[struct {
		time.Time
		who string
	}](t, "so field who is lost")

	m := machine.New("m")
	wantPanic(t, lost, func() {
		machine.NewCommand(m, "argument", func(*machine.Tx, stamped) (none, error) { return none{}, nil })
	})
	wantPanic(t, lost, func() {
		machine.NewQuery(m, "result", func(*machine.View, none) (stamped, error) { return stamped{}, nil })
	})
}

func TestEmbeddingThatLosesNothingIsAllowed(t *testing.T) {
	at := time.Unix(5, 0).UTC()
	roundTrip(t, signed{at, "alice"})
	roundTrip(t, struct{ time.Time }{at})
	roundTrip(t, struct{ Packed }{Packed{7}})
	roundTrip(t, struct {
		time.Time
		Cache string `json:"-"`
	}{Time: at})
}

func TestATagThatJSONPassesOverDoesNotHideAClash(t *testing.T) {
	refused[struct {
		Price int `json:"€"`
		Cents int `json:"Price"`
	}](t, `named "Price"`)
}
