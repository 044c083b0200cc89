package generator

import (
	"github.com/resilgen/resilgen/parser"
	"github.com/resilgen/resilgen/templates"
)

// passArguments arranges for each argument to be fit for each use.
func (m *method) passArguments() {
	call := m.out.Call
	call.Batch = m.guard.Batch
	if options := m.guard.CallOptions; options != nil {
		call.Options = m.param(options.Param)
		m.addOptionCheck(options)
	}
	for _, i := range m.guard.Replay {
		call.Replays = append(call.Replays, m.replay(i))
	}
	for _, kept := range m.guard.Kept {
		call.Kept = append(call.Kept, m.keep(kept))
	}
	for _, cloned := range m.guard.Cloned {
		param := m.param(cloned.Param)
		call.Copies = append(call.Copies, templates.Copies{Var: m.locals.take(param + "Copies"), Param: param, Func: m.source(cloned.Func)})
	}
}

func (m *method) replay(param int) templates.Replay {
	replay := templates.Replay{Var: m.locals.take("replay"), Request: m.param(param)}
	if m.guard.ClosesBody {
		replay.End = "Finish"
	} else if m.guard.Detached {
		replay.End = "Release"
	}
	if m.model.Context != (parser.Context{Kind: parser.RequestContext, Param: param}) {
		// The call's context came another way, and the request keeps its own.
		replay.Context = m.locals.take(replay.Request + "Ctx")
		m.out.Call.RequestContexts = append(m.out.Call.RequestContexts, templates.RequestContext{Var: replay.Context, Request: replay.Request})
	}
	return replay
}

func (m *method) keep(kept parser.Kept) templates.Kept {
	out := templates.Kept{Var: m.locals.take("kept" + capitalized(m.param(kept.Param))), Param: m.param(kept.Param)}
	if kept.Replay != parser.ReplayUnsaid {
		out.Handling = append(out.Handling, "Replay"+capitalized(string(kept.Replay)))
	}
	if m.model.Variadic && kept.Param == len(m.model.Params)-1 {
		out.Handling = append(out.Handling, "Variadic")
	}
	switch {
	case m.guard.Detached:
		out.Handling = append(out.Handling, "Overlapping")
	case kept.Destination:
		out.Handling = append(out.Handling, "Destination")
	case kept.Input:
		out.Handling = append(out.Handling, "Input")
	}
	return out
}
