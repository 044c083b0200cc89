// Package resilhttp fits package resil to net/http. It imports only the standard library.
package resilhttp
