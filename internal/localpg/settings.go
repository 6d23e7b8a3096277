package localpg

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
)

// tuning may be overridden by Options.Settings.
var tuning = map[string]string{
	"fsync":              "on",
	"synchronous_commit": "on",
	"full_page_writes":   "on",
	"shared_buffers":     "128MB",
	"work_mem":           "16MB",
	"max_wal_size":       "4GB",
	"random_page_cost":   "1.1",
	"jit":                "off", // compiling costs more than any of our statements
	"timezone":           "UTC",
	"log_timezone":       "UTC",
	"log_checkpoints":    "off",
}

// privacy may not be overridden.
var privacy = map[string]string{
	"listen_addresses":        "",
	"port":                    port,
	"unix_socket_directories": "", // chosen at each start
	"unix_socket_permissions": "0700",
	// An error's own message can quote a value. For this setting "log" ranks
	// above "error", so errors go to the client alone.
	"log_min_messages":                  "log",
	"log_min_error_statement":           "panic",
	"log_error_verbosity":               "terse",
	"log_statement":                     "none",
	"log_min_duration_statement":        "-1",
	"log_min_duration_sample":           "-1",
	"log_transaction_sample_rate":       "0",
	"log_parameter_max_length":          "0",
	"log_parameter_max_length_on_error": "0",
}

// Postgres also takes capitals and hyphens, which would slip past privacy.
var settingName = regexp.MustCompile(`^[a-z][a-z0-9_.]*$`)

func checkSettings(settings map[string]string) error {
	for name := range settings {
		if !settingName.MatchString(name) {
			return fmt.Errorf("%q is not a Postgres setting: use lower case and underscores", name)
		}
		if _, fixed := privacy[name]; fixed {
			return fmt.Errorf("the Postgres setting %s keeps the database private and cannot be changed", name)
		}
	}
	return nil
}

// arguments puts every setting on the command line, where it outranks the
// cluster's configuration files.
func (s *Server) arguments(ctx context.Context, overrides map[string]string) []string {
	const compression = "default_toast_compression"
	settings := maps.Clone(tuning)
	if run(ctx, s.account, filepath.Join(s.bin, "postgres"), "-C", compression, "-D", s.cluster(), "-c", compression+"=lz4") == nil {
		settings[compression] = "lz4"
	}
	maps.Copy(settings, overrides)
	maps.Copy(settings, privacy)
	settings["unix_socket_directories"] = s.socket

	args := []string{"-D", s.cluster()}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "-c", name+"="+settings[name])
	}
	return args
}
