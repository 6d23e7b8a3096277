package compartments

// Chart gives a reviewer every compartment, to judge walls by. What they are told must omit those of ScreenedFrom.
// It is shared between requests and must not be changed.
func (c *Caller) Chart() (Chart, error) {
	if err := c.Require(Reviewer); err != nil {
		return nil, err
	}
	return c.view.chart, nil
}
