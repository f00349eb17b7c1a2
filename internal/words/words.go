// Package words puts numbers into the sentences of messages.
package words

import "fmt"

// Count returns a number with its noun, whose plural must end in s: "1 log", "3 logs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Size returns a number of bytes in the largest unit that gives a whole number, as a configuration spells it: "200KB".
func Size(bytes int64) string {
	units := []string{"B", "KB", "MB", "GB", "TB"}
	for bytes != 0 && bytes%1024 == 0 && len(units) > 1 {
		bytes, units = bytes/1024, units[1:]
	}
	return fmt.Sprint(bytes, units[0])
}
