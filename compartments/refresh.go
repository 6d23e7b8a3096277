package compartments

import "context"

// Refresh reads the caller's access again, for a request that goes on sending long after it began.
func (c *Caller) Refresh(ctx context.Context) error {
	return c.try(ctx, 0, true, func() error { return nil })
}
