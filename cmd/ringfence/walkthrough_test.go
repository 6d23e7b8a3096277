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
	for name, steps := range map[string]func(newcomer){"walkthrough": newcomer.walkthrough, "demo": newcomer.demo, "reviewer": newcomer.reviewer} {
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

func (n newcomer) walkthrough() {
	page, err := os.ReadFile("../../docs/walkthrough.md")
	if err != nil {
		n.Fatal(err)
	}
	blocks := map[string]string{}
	for _, block := range regexp.MustCompile("(?ms)^```(sh|json)\n(.*?)^```$").FindAllStringSubmatch(string(page), -1) {
		blocks[block[1]] += block[2]
	}
	port := holdPort(n.T)
	script := strings.ReplaceAll(blocks["sh"], defaultAddress, port.Addr().String())
	_ = port.Close()
	if got := n.output("trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n" + script); got != blocks["json"] || got == "" {
		n.Errorf("the commands printed\n%s\nand the page shows\n%s", got, blocks["json"])
	}
}

// playDemo runs the demo until it has printed its curl command, calls then with that, and stops it.
func (n newcomer) playDemo(then func(curl string)) (scenes string) {
	cmd := n.shell("exec ringfence demo --listen 127.0.0.1:0")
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
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		n.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		n.Errorf("after Ctrl-C: %v", err)
	}
	return scenes
}

func (n newcomer) demo() {
	findsAdvice := func(curl string) {
		if got := n.output(curl); !strings.Contains(got, "Ashdown Mills: advice") {
			n.Errorf("the curl command gave %s", got)
		}
	}
	first := n.playDemo(func(curl string) {
		findsAdvice(curl)
		url := regexp.MustCompile(`http://[\d.:]+`).FindString(curl)
		got := n.output(`export RINGFENCE_URL=` + url + ` RINGFENCE_DATA=ringfence-demo
			export RINGFENCE_TOKEN=$(ringfence token --tenant demo --person ann)
			echo '{"title": "Red\u001b[31m", "text": "The zebra \u009b2J standstill"}' > more.jsonl
			ringfence ingest more.jsonl --compartment ashdown --classification privileged --owner key:set --owner person:ann
			ringfence search --compartment ashdown --kinds document,note --mode keyword --limit 1 the zebra
			ringfence search --json zebra
			ringfence ingest more.jsonl --compartment "" 2>&1 || echo refused an empty compartment
			curl -sSf -X PUT -H "Authorization: Bearer $(ringfence token --tenant demo --person dev)" $RINGFENCE_URL/v1/compartments/ashdown/screens/ann`)
		for _, want := range []string{"1 stored", "privileged, in ashdown, owned by key:set or person:ann", "| The zebra", `\u009b2J`, "refused an empty compartment"} {
			if !strings.Contains(got, want) || strings.ContainsAny(got, "\x1b\u009b") {
				n.Errorf("want %q and no control characters in %q", want, got)
			}
		}
	})
	if second := n.playDemo(findsAdvice); second != first {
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
