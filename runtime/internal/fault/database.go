package fault

import (
	"slices"
	"strings"
)

func readSQLState(err error, inner finding) finding {
	state := err.(interface{ SQLState() string }).SQLState()
	if len(state) != 5 || strings.Trim(state, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		return inner
	}
	f := finding{basis: certainty, cause: label{family: "SQLSTATE", text: state}}
	f.Class, f.Aborted = sqlClass(state), state == "25P02"
	return f.over(inner)
}

func sqlClass(state string) Class {
	switch state {
	case "40001", "40P01": // a serialization failure, a deadlock
		return Contention
	case "25P02": // a statement in a transaction that has already failed
		return Invalid
	}
	switch state[:2] {
	case "22", "23", "42": // bad data, a broken constraint, bad syntax or no privilege
		return Answer
	}
	return Failure
}

// readMySQL goes by the SQLSTATE, except for the numbers that MySQL files under a misleading one.
func readMySQL(err error, _ finding) finding {
	number := int(field(err, "Number").Uint())
	f := finding{basis: certainty, cause: label{family: "MySQL", number: number}}
	switch number {
	case 1044, 1049, 1203, 1226, 1461: // 42000, for a refused connection or an exhausted resource
	case 1364, 1366, 3819: // HY000, for a missing value, a bad value or a failed check
		f.Class = Answer
	default:
		var state [5]byte
		for i, v := 0, field(err, "SQLState"); i < len(state); i++ {
			state[i] = byte(v.Index(i).Uint())
		}
		f.Class = sqlClass(string(state[:]))
	}
	return f
}

// readSQLite reads the errors of both common drivers.
func readSQLite(err error, _ finding) finding {
	code := integer(field(err, "Code"))
	if coded, ok := err.(interface{ Code() int }); ok {
		code = coded.Code() & 0xff // The higher bits only refine it.
	}
	f := finding{basis: certainty, cause: label{family: "SQLite", number: code}}
	switch code {
	case 5, 6: // SQLITE_BUSY, SQLITE_LOCKED
		f.Class = Contention
	case 18, 19, 20: // SQLITE_TOOBIG, SQLITE_CONSTRAINT, SQLITE_MISMATCH
		f.Class = Answer
	}
	return f
}

// redisReplies are the beginnings of the errors of go-redis that come from a server. The first
// that matches decides, and its first word is the cause.
var redisReplies = []struct {
	prefixes []string
	class    Class
}{
	{[]string{"redis: nil"}, Answer},
	{[]string{"redis: transaction failed"}, Contention},
	{[]string{"ERR unknown command", "ERR unknown subcommand", "CROSSSLOT"}, Invalid},
	{[]string{
		"WRONGTYPE", "NOSCRIPT", "NOGROUP", "BUSYGROUP", "BUSYKEY", "ERR no such key", "ERR syntax error", "ERR wrong number of arguments",
		"ERR value is ", "ERR hash value is ", "ERR index out of range", "ERR invalid expire time", "ERR increment ",
	}, Answer},
	{[]string{
		"ERR", "LOADING", "READONLY", "MOVED", "ASK", "CLUSTERDOWN", "TRYAGAIN", "MASTERDOWN", "NOREPLICAS",
		"NOAUTH", "WRONGPASS", "NOPERM", "EXECABORT", "OOM", "BUSY", "MISCONF",
	}, Failure},
}

func readRedis(err error, inner finding) finding {
	text := err.Error()
	for _, reply := range redisReplies {
		for _, prefix := range reply.prefixes {
			if !strings.HasPrefix(text, prefix) {
				continue
			}
			code, own := strings.CutPrefix(prefix, "redis: ")
			if !own {
				code, _, _ = strings.Cut(code, " ")
			}
			return finding{Reading: Reading{Class: reply.class}, basis: certainty, cause: label{family: "redis", text: code}}
		}
	}
	return inner
}

// mongoError is a MongoDB server's error, in either version of the driver.
type mongoError interface {
	HasErrorCode(int) bool
	HasErrorLabel(string) bool
}

const mongoWriteConflict = 112

// mongoAnswers are the codes for a duplicate key and for a document that fails validation.
var mongoAnswers = []int{11000, 11001, 12582, 121}

func readMongo(err error, inner finding) finding {
	var codes []int
	if lister, ok := err.(interface{ ErrorCodes() []int }); ok {
		codes = lister.ErrorCodes()
	} else { // The first version of the driver can only be asked about one code at a time.
		for _, code := range append([]int{mongoWriteConflict}, mongoAnswers...) {
			if err.(mongoError).HasErrorCode(code) {
				codes = append(codes, code)
			}
		}
	}
	if len(codes) == 0 || codes[0] == 0 { // The driver made the error, not a server.
		return inner
	}
	var all finding
	for i, code := range codes {
		f := finding{basis: certainty, cause: label{family: "MongoDB", number: code}}
		if code == mongoWriteConflict {
			f.Class = Contention
		} else if slices.Contains(mongoAnswers, code) {
			f.Class = Answer
		}
		if i > 0 {
			f = join(all, f)
		}
		all = f
	}
	if field(err, "WriteConcernError").IsValid() {
		all.Class = Failure
	}
	return all
}
