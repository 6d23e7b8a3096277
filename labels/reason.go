package labels

import (
	"errors"
	"slices"
	"strings"
)

// Reason explains a decision: a stable code, and a sentence that a person can act on.
type Reason struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// Enum is a string type with a fixed list of values.
type Enum interface {
	~string
	Values() []string
}

// Parse sets into to name, which must be one of the type's values.
func Parse[T Enum](into *T, name []byte) error {
	if values := (*into).Values(); !slices.Contains(values, string(name)) {
		return errors.New("must be one of " + strings.Join(values, ", "))
	}
	*into = T(name)
	return nil
}
