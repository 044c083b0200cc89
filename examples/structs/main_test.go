package main

func Example() {
	main()
	// Output:
	// 4 <nil>
	// 1.25 <nil>
	// the breaker refused call 6
}
