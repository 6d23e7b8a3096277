package retrieval

import (
	"sync"

	"github.com/ringfence/ringfence/compartments"
)

// maxRemembered bounds each kind of thing that is remembered for one person.
const maxRemembered = 64

type memo[K comparable, V any] struct {
	sync.Mutex
	values map[K]V
}

// remember caches what work returns for as long as the caller's access stays the same. Errors are not cached.
func remember[K comparable, V any](c *compartments.Caller, key K, work func() (V, error)) (V, error) {
	slot := (*memo[K, V])(nil) // one slot a type of key
	held, ok := c.Memo().Load(slot)
	if !ok {
		held, _ = c.Memo().LoadOrStore(slot, &memo[K, V]{values: map[K]V{}})
	}
	m := held.(*memo[K, V])
	m.Lock()
	value, ok := m.values[key]
	m.Unlock()
	if ok {
		return value, nil
	}
	value, err := work()
	if err == nil {
		m.Lock()
		defer m.Unlock()
		if len(m.values) >= maxRemembered {
			clear(m.values)
		}
		m.values[key] = value
	}
	return value, err
}
