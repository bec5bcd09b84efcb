package sim

import (
	"slices"
	"strconv"

	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/wire"
)

// forgetRefused drops the judgements of the handlers whose callers will be told that there was no room. It goes by
// the answers alone. So if such a handler's writes are in the delta after all, the key's next command finds them.
func (f *deltaFacts) forgetRefused(e *job.Evaluation) {
	if e.Work.Shortage.Why == "" {
		return
	}
	refusals, taken := map[subject]int{}, map[subject]int{}
	eachAnswered(e, func(call *wire.Call, result wire.Result) {
		id, _ := strconv.Atoi(string(call.Argument)) // Only calls with a number for an argument are judged.
		of := subject{string(call.Key), id}
		if string(call.Operation) == opGive {
			of.key = opGive
		}
		if result.LackedRoom() {
			refusals[of]++
		} else if result.Status == wire.OK {
			taken[of] = 1
		}
	})
	// A call that came twice may have been refused first, and then taken. Each of its runs has as many judgements.
	judged := map[subject]int{}
	for _, j := range f.judgements {
		judged[j.of]++
	}
	surplus := map[subject]int{}
	for of, count := range refusals {
		surplus[of] = judged[of] * count / (count + taken[of])
		if run, ran := f.executions[callID(of.id)]; ran && run.key == of.key && taken[of] == 0 {
			delete(f.executions, callID(of.id))
		}
	}
	f.judgements = slices.DeleteFunc(f.judgements, func(j judgement) bool {
		surplus[j.of]--
		return surplus[j.of] >= 0
	})
}

// eachAnswered passes visit every call that an evaluation has answered, but not those that an earlier one had.
func eachAnswered(e *job.Evaluation, visit func(*wire.Call, wire.Result)) {
	earlier := e.Work.Begun.Calls
	for i, answer := range append(slices.Clip(e.Answers), e.Begun) {
		if answer.Calls == 0 {
			continue
		}
		section, results := wire.ReadSection(e.Work.Sections[i]), answer.Results
		var call wire.Call
		var result wire.Result
		for len(results) > 0 && section.Next(&call) {
			result, results, _ = wire.NextResult(results) // The client would report results that do not decode.
			earlier--
			if earlier < 0 {
				visit(&call, result)
			}
		}
	}
}
