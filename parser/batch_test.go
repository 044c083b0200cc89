package parser_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhichMethodsSendABatch(t *testing.T) {
	const add, call = "Add(string)", "Add(context.Context, string) error"
	cases := []struct {
		batch         bool
		sends, beside string // sends is a name, and then the types of any parameters
	}{
		{true, "Flush", ""},
		{true, "FlushAll", ""},
		{true, "Commit", call},
		{true, "SendBatch", call},
		{true, "ExecContext", "Set(k, v string)"},
		{true, "Do", "Add(...string) any"},
		{true, "Execute", "Add(func() error)"},
		{true, "Submit", "Track(string)"},
		{true, "SendEvents", add},
		{true, "SendEvents", "AddToBatch(string)"},
		{true, "FlushEntries", "AppendEntry(string) error"},
		{true, "FlushMetrics", ""},
		{true, "FlushAndWait", "AddEvent(string)"},
		{true, "ForceFlush", ""},
		{true, "CommitChanges", "AddRow(string)"},
		{true, "SendMessages", "QueueEmail(string)"},
		{true, "SubmitOrder", "AddItem(context.Context, string) error"},
		{true, "SendEvents", call},
		{true, "SendQueuedEmails", ""},
		{true, "ExecBatch", "AddParam(string)"},
		{true, "DoBatch", ""},
		{true, "Write", "Put(k, v []byte) error"},
		{true, "SaveChanges", add},
		{true, "PublishPending", ""},
		{true, "DoWithContext", add},
		{true, "ProcessBatch", ""},
		{true, "BatchWrite", ""},
		{true, "BulkInsert", ""},
		{true, "RunBatch", ""},
		{true, "Sync", add},
		{true, "Export", add},
		{true, "Close", "Write([]byte) (int, error)"},
		{true, "Flush, time.Duration", ""},
		{true, "Flush, bool", ""},
		{true, "Flush, string", add},
		{true, "Commit, *WriteOptions", add},
		{true, "Commit, string", add},
		{true, "SendBatch, WriteOptions, time.Time", ""},
		{true, "SendPending, int", "Enqueue(string)"},
		{true, "ProcessBatch, int", ""},
		{true, "Drain, int", add},
		{true, "Shutdown", add},
		{true, "SaveChanges, *WriteOptions", add},
		{true, "CommitChanges, string", add},
		{true, "Flush, int64", "Produce(string)"},
		{true, "SendStatus", add},
		{false, "ProcessBatch, int64", add},
		{false, "Send, int", add},
		{false, "CommitOffset, string, int64", add},
		{false, "Push, *WriteOptions", ""},
		{false, "Flush, []string", add},
		{false, "FlushCache, string", ""},
		{false, "Send, string", add},
		{false, "SendEmail, *WriteOptions", add},
		{false, "ProcessBatch, string", add},
		{false, "PurgeQueue", add},
		{false, "CloseAccount", add},
		{false, "Sync", ""},
		{false, "Commit", ""},
		{false, "All", add},
		{false, "SendDigest", ""},
		{false, "Ping", add},
		{false, "DoWork", add},
		{false, "SendHeartbeat", "AddListener(func(string))"},
		{false, "Send", "AddObserver(func(string))"},
		{false, "Execute", "AddHeader(k, v string)"},
		{false, "Execute", "SetTimeout(int)"},
		{false, "Execute", "Add()"},
	}
	source := "import (\"context\"; \"time\")\ntype WriteOptions struct{ Sync bool }\n"
	for i, c := range cases {
		name, params, _ := strings.Cut(c.sends, ",")
		source += fmt.Sprintf("type T%d interface {\n//resil:retry\n%s(context.Context, %s) error\n%s\n}\n", i, name, params, c.beside)
	}
	source += `//resil:retry methods=*
		type Log interface {
			Add(context.Context, string) error
			GetLastFlush(context.Context) (string, error)
			GetSendQueueLength(context.Context) (int, error)
			SyncStatus(context.Context) (string, error)
			ExportCSV(context.Context) ([]byte, error)
		}
		//resil:retry methods=*
		type Meter interface {
			FlushStats(context.Context) (int, error)
			ExportBatch(context.Context) (url string, err error)
		}`
	all := load(t, source)
	for i, want := range []bool{false, true} {
		for _, m := range all[len(cases)+i].Methods {
			if m.Guard.Batch != want {
				t.Errorf("that %s sends a batch is %v", m.Name, m.Guard.Batch)
			}
		}
	}
	for i, wrapped := range all[:len(cases)] {
		for _, m := range wrapped.Methods {
			if c := cases[i]; m.Name == strings.Split(c.sends, ",")[0] && m.Guard.Batch != c.batch {
				t.Errorf("that %s sends a batch beside %q is %v", c.sends, c.beside, m.Guard.Batch)
			}
		}
	}
}
