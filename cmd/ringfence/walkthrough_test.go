package main

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ringfence/ringfence/internal/porttest"
)

// A newcomer has the real binary on their path, and an empty folder.
type newcomer struct {
	*testing.T
	bin, folder string
}

func TestFirstSteps(t *testing.T) {
	bin := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for name, steps := range map[string]func(newcomer){"walkthrough": newcomer.walkthrough, "readme": newcomer.readme, "demo": newcomer.demo, "reviewer": newcomer.reviewer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps(newcomer{t, bin, t.TempDir()})
		})
	}
}

func (n newcomer) shell(script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(n.Context(), 5*time.Minute)
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.WaitDelay = n.folder, 30*time.Second
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "RINGFENCE_") }),
		"RINGFENCE_EMBEDDER=none", "RINGFENCE_POSTGRES_SETTING=fsync=off", "PATH="+n.bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	log := new(bytes.Buffer)
	cmd.Stderr = log
	n.Cleanup(func() {
		cancel()
		if cmd.Process != nil && cmd.ProcessState == nil {
			_ = cmd.Wait()
		}
		if n.Failed() {
			n.Log(log)
		}
	})
	return cmd
}

func (n newcomer) output(script string) string {
	n.Helper()
	out, err := n.shell(script).Output()
	if err != nil {
		n.Fatalf("%v, after printing:\n%s", err, out)
	}
	return string(out)
}

func holdPort(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

const root = "../.."

func readPage(t *testing.T, name string) string {
	page, err := os.ReadFile(filepath.Join(root, name))
	check(t, err)
	return string(page)
}

// codeBlocks joins a page's blocks by language.
func codeBlocks(page string) map[string]string {
	blocks := map[string]string{}
	for _, block := range regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		blocks[block[1]] += block[2]
	}
	return blocks
}

// readme runs each line where a reader would, at the top of the source, with its data and port moved elsewhere.
func (n newcomer) readme() {
	source, err := filepath.Abs(root)
	check(n.T, err)
	played := false
	for line := range strings.Lines(codeBlocks(readPage(n.T, "README.md"))["sh"]) {
		command, _, _ := strings.Cut(line, " #")
		script := "export RINGFENCE_DATA=$PWD/data RINGFENCE_LISTEN=127.0.0.1:0 GOBIN=$PWD; cd '" + source + "'; "
		switch words := strings.Fields(command); {
		case len(words) == 0:
		case strings.HasPrefix(command, "go test "): // this is one of those tests, so it only looks for the packages
			n.output(script + strings.Replace(command, "go test", "go list -find", 1))
		case slices.Contains(words, "demo"):
			n.playDemo(script+"exec "+command, n.findsAdvice)
			played = true
		default:
			n.output(script + command)
		}
	}
	if !played {
		n.Error("the README does not start the demo")
	}
}

func (n newcomer) walkthrough() {
	blocks := codeBlocks(readPage(n.T, "docs/walkthrough.md"))
	port, err := porttest.Spare()
	check(n.T, err)
	script := strings.ReplaceAll(blocks["sh"], defaultAddress, "127.0.0.1:"+port)
	if got := n.output("trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n" + script); got != blocks["json"] || got == "" {
		n.Errorf("the commands printed\n%s\nand the page shows\n%s", got, blocks["json"])
	}
}

// playDemo runs the demo until it has printed its curl command, calls then with that, and stops it.
func (n newcomer) playDemo(script string, then func(curl string)) (scenes string) {
	cmd := n.shell(script)
	// As at a terminal, Ctrl-C goes to the whole group: "go run" does not pass it on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		n.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		n.Fatal(err)
	}
	var printed string
	for lines := bufio.NewScanner(stdout); !strings.Contains(printed, "\n  -d ") && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	scenes, ending, _ := strings.Cut(printed, "The server is still running")
	_, curl, found := strings.Cut(ending, "\n\n")
	if !found {
		n.Fatalf("the demo did not finish:\n%s", printed)
	}
	then(curl)
	if err := cmd.Cancel(); err != nil {
		n.Fatal(err)
	}
	if err := cmd.Wait(); err != nil && !strings.Contains(script, "go run") { // which counts any interruption as failure
		n.Errorf("after Ctrl-C: %v", err)
	}
	return scenes
}

func (n newcomer) findsAdvice(curl string) {
	if got := n.output(curl); !strings.Contains(got, "Ashdown Mills: advice") {
		n.Errorf("the curl command gave %s", got)
	}
}

func (n newcomer) demo() {
	const start = "exec ringfence demo --listen 127.0.0.1:0"
	first := n.playDemo(start, func(curl string) {
		n.findsAdvice(curl)
		url := regexp.MustCompile(`http://[\d.:]+`).FindString(curl)
		got := n.output(`export RINGFENCE_URL=` + url + ` RINGFENCE_DATA=ringfence-demo
			export RINGFENCE_TOKEN=$(ringfence token --tenant demo --person ann)
			echo '{"title": "Red\u001b[31m", "text": "The zebra \u009b2J standstill"}' > more.jsonl
			ringfence ingest more.jsonl --compartment ashdown --classification privileged --owner key:set --owner person:ann
			ringfence search --compartment ashdown --kinds document,note --mode keyword --limit 1 the zebra
			ringfence search --json zebra
			echo '{"text": "1. Okapi #2", "claim": {"subject": "mills", "purposes": ["billing"]}}' |
				curl -sSf -o /dev/null -H "Authorization: Bearer $RINGFENCE_TOKEN" -d @- $RINGFENCE_URL/v1/items
			ringfence search okapi
			turn=$(ringfence ask --subject mills --purpose billing okapi | tee asked | sed -n 's/^Stored as turn //p')
			cat asked
			ringfence ask --fork-from $turn --json zebra | jq -c '{forked: .label.owners}' # narrower than the zebra alone
			ringfence ingest more.jsonl --compartment "" 2>&1 || echo refused an empty compartment
			curl -sSf -X PUT -H "Authorization: Bearer $(ringfence token --tenant demo --person dev)" $RINGFENCE_URL/v1/compartments/ashdown/screens/ann`)
		for _, want := range []string{"1 stored", "privileged, in ashdown, owned by key:set or person:ann", "| The zebra", `\u009b2J`, "refused an empty compartment",
			"Nothing that you may read and use", "| > 1. Okapi #2", `{"forked":["person:ann"]}`} {
			if !strings.Contains(got, want) || strings.ContainsAny(got, "\x1b\u009b") {
				n.Errorf("want %q and no control characters in %q", want, got)
			}
		}
	})
	if second := n.playDemo(start, n.findsAdvice); second != first {
		n.Errorf("the first run showed\n%s\nand the second\n%s", first, second)
	}
}

func TestDemoLeavesABusyPort(t *testing.T) {
	port := holdPort(t)
	address := port.Addr().String()
	if orFreePort(address) == address {
		t.Error("kept a busy port")
	}
	if _ = port.Close(); orFreePort(address) != address {
		t.Error("left a free port")
	}
}
