package main

func Example() {
	main()
	// Output: 1000 calls reached the backend 3000 times with plain retries, and 1100 times with a budget
}
