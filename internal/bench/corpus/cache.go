package corpus

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// Cached returns the value kept at path as JSON, building and keeping it if
// there is none. A file cut short does not parse, and is built again.
func Cached[T any](path string, build func() (T, error)) (T, error) {
	var value T
	if kept, err := os.ReadFile(path); err == nil && json.Unmarshal(kept, &value) == nil {
		return value, nil
	}
	value, err := build()
	if err != nil {
		return value, err
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return value, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return value, err
	}
	return value, os.WriteFile(path, encoded, 0o600)
}
