package resilhttp

import (
	"net/http"
	"net/url"
	"strings"
)

// An action answers a request, given the path's segments after the endpoint's name.
type action func(h *handler, w http.ResponseWriter, r *http.Request, args []string)

type endpoint struct {
	maxArgs   int
	get, post action
}

var pageEndpoint = &endpoint{get: (*handler).servePage}

var endpoints = func() map[string]*endpoint {
	all := map[string]*endpoint{
		"health":                            {get: (*handler).serveHealth},
		"status.json":                       {get: (*handler).serveOverview},
		"instance.json":                     {get: (*handler).serveInstance},
		"circuitbreakers":                   {maxArgs: 1, get: (*handler).serveBreakers, post: (*handler).steer},
		"streamcircuitbreakerevents":        {maxArgs: 2, get: plainStream.serve},
		"hystrixstreamcircuitbreakerevents": {maxArgs: 2, get: hystrixStream.serve},
	}
	for _, f := range families {
		all[strings.ToLower(f.one)+"events"] = &endpoint{maxArgs: 2, get: f.serveEvents}
		if f != breakers {
			all[strings.ToLower(f.many)] = &endpoint{get: f.serveNames}
		}
	}
	return all
}()

// route finds a request's endpoint without being told the prefix: it is the leftmost segment that
// names one and is followed by no more than its arguments. A path with none that ends in a slash is
// the prefix itself, which is the page.
func route(r *http.Request) (*endpoint, []string) {
	path := r.URL.EscapedPath() // so that a name may hold %2F
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	segments = segments[min(mountDepth(r, path), len(segments)):]
	directory := len(segments) == 0 || segments[len(segments)-1] == ""
	if directory && len(segments) > 0 {
		segments = segments[:len(segments)-1]
	}
	for i, segment := range segments {
		target, args := endpoints[segment], segments[i+1:]
		if target != nil && len(args) <= target.maxArgs {
			for j := range args {
				args[j], _ = url.PathUnescape(args[j]) // EscapedPath gives only what is valid.
			}
			return target, args
		}
	}
	if directory {
		return pageEndpoint, nil
	}
	return nil, nil
}

// mountDepth counts the segments of path that an http.ServeMux has matched as a prefix, unless they
// have been stripped. With it the prefix may itself be called "health".
func mountDepth(r *http.Request, path string) int {
	subtree := strings.HasSuffix(r.Pattern, "/") || strings.HasSuffix(r.Pattern, "...}")
	if sent, _, _ := strings.Cut(r.RequestURI, "?"); !subtree || sent != path {
		return 0
	}
	return strings.Count(r.Pattern, "/") - 1
}
