package main

import "testing"

func TestCheckWithTheStarterFileAndWithMistakes(t *testing.T) {
	r := newReported(t)
	r.write("r.yaml", r.run("config", exitOK, "# waitDuration: 100ms"))
	r.run("check -config r.yaml", exitStale, "+++ b/resil_gen.go")
	r.run("", exitOK)
	r.run("check -config r.yaml", exitOK)

	r.write("r.yaml", "resil.retry.instances.stroe.maxAttempts: 2\n")
	r.run("check -config r.yaml", exitFailure, `r.yaml:1:1: no annotation uses the retry "stroe"; did you mean "store"?`)
	r.write("r.yaml", "resil.retry.instances.store.maxAtempts: 2\n")
	r.run("check -config r.yaml", exitFailure, `did you mean "maxAttempts"?`)
	r.run("check -config=", exitFailure, "want the name of a file")
	r.run("check -config a.yaml -config b.yaml", exitFailure, "give one file")
}
