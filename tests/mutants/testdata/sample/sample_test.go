package sample

import "testing"

func expect(t *testing.T, right bool) {
	if !right {
		t.Error("wrong")
	}
}

func TestMethod(t *testing.T) {
	var c counter
	c.add(2)
	expect(t, c.n == 2)
}

func TestGeneric(t *testing.T)  { expect(t, count("a", "b") == 2) }
func TestConstant(t *testing.T) { expect(t, limit == 3) }
func TestBlank(t *testing.T)    { expect(t, blank(0) == "blank") }
