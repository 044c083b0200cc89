module github.com/resilgen/resilgen/runtime/resilprom

go 1.26.0

require github.com/resilgen/resilgen v0.1.0

replace github.com/resilgen/resilgen => ../..
