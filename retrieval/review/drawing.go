package review

import "cmp"

// Drawing lays out the report's access timeline as the printable page has it, for a template.
func (r *Report) Drawing() any { return r.draw() }

// ActionWords puts an audit action in plain words, where there are any for it.
func ActionWords(action string) string { return cmp.Or(actionWords[action], action) }
