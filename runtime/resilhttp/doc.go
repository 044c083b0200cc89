// Package resilhttp fits package resil to net/http. It imports only the standard library.
//
// For clients, [Check] turns a status into an error that policies understand, and [Transport]
// protects every request of an http.Client. For servers, [Middleware] sheds load. For operators,
// [Handler] serves health, recent events and a live status page.
package resilhttp
