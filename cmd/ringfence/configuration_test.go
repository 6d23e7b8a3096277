package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestTheManualHasEveryFlagOfServe(t *testing.T) {
	page := readPage(t, "docs/configuration.md")
	parser, err := kong.New(new(serveCommand), kong.NoDefaultHelp(), kong.DefaultEnvars("RINGFENCE"), kong.Vars{"address": defaultAddress})
	check(t, err)
	for _, flag := range parser.Model.Flags {
		row := "| `--" + flag.Name + "` | `" + strings.Join(flag.Envs, "") + "` | "
		if flag.Default != "" {
			row += "`" + flag.Default + "` "
		}
		if !strings.Contains(page, row+"|") {
			t.Errorf("docs/configuration.md has no row that begins %s|", row)
		}
	}
	for _, file := range []string{"Dockerfile", "compose.yaml"} {
		for _, variable := range regexp.MustCompile(`RINGFENCE_\w+`).FindAllString(readPage(t, file), -1) {
			if !strings.Contains(page, "`"+variable+"`") {
				t.Errorf("%s uses %s, which is no setting", file, variable)
			}
		}
	}
}
