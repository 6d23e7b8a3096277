package review

// Drawing lays out the report's access timeline as the printable page has it, for a template.
func (r *Report) Drawing() any { return r.draw() }

// ActionWords puts an audit action in plain words, where there are any for it.
func ActionWords(action string) string {
	if words, ok := actionWords[action]; ok {
		return words
	}
	return action
}
