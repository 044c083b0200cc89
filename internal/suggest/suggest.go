// Package suggest finds what a misspelt word was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// longest bounds the words compared, since comparing is quadratic in their length.
const longest = 200

// farthest is the most slips a word may hold. Long names that differ by more, such as two classes
// of one Java package, are different names.
const farthest = 5

// Closest returns the candidate nearest to word, ignoring case, or "" when none is near.
func Closest(word string, candidates []string) string {
	if word == "" || len(word) > longest {
		return ""
	}
	typed := strings.ToLower(word)
	best, bestDistance := "", min(len(typed)/3+1, farthest)+1
	partial := ""
	for _, candidate := range candidates {
		if len(candidate) > longest {
			continue
		}
		known := strings.ToLower(candidate)
		if max(len(typed)-len(known), len(known)-len(typed)) < bestDistance {
			if d := distance(typed, known); d < bestDistance && d < len(typed) {
				best, bestDistance = candidate, d
			}
		}
		// The word may be a part of the candidate, or the candidate with something added: at the
		// end, or else not much, since "BusinessException" does not stand for "Exception".
		extends := strings.HasPrefix(typed, known) || strings.Contains(typed, known) && len(typed)-len(known) <= farthest
		if partial == "" && min(len(typed), len(known)) > 3 && (strings.Contains(known, typed) || extends) {
			partial = candidate
		}
	}
	if best == "" {
		return partial
	}
	return best
}

// Hint returns `; did you mean "x"?` for the end of a message, or "" when nothing is near.
func Hint(word string, candidates []string) string {
	if meant := Closest(word, candidates); meant != "" {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range above {
		above[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			change := above[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, above, row = above, row, older
	}
	return above[len(b)]
}
