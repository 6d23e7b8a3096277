package localpg

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const nobody = 65534

// accountsForRoot lists the ways in which root can run a cluster that current
// owns. A cluster that belongs to an ordinary user stays theirs.
func accountsForRoot(current owner) []account {
	var accounts []account
	if current.uid == 0 {
		accounts = append(accounts, inUserNamespace)
		current = owner{nobody, nobody}
	}
	// Docker forbids user namespaces by default, and grants only the second.
	return append(accounts,
		withCapability(current, "CAP_DAC_READ_SEARCH", unix.CAP_DAC_READ_SEARCH),
		withCapability(current, "CAP_DAC_OVERRIDE", unix.CAP_DAC_OVERRIDE))
}

// inUserNamespace shows Postgres an ordinary user id. To the file system it
// is still root, though with none of root's capabilities.
var inUserNamespace = account{name: "in a user namespace", start: func(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:      true,
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: 0, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getegid(), Size: 1}},
	}
	return cmd.Start()
}}

// withCapability runs Postgres as an ordinary user who keeps one capability,
// to pass through root's folders. That user's other processes lack it.
func withCapability(user owner, name string, capability uintptr) account {
	start := func(cmd *exec.Cmd) error {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Setsid:      true,
			Credential:  &syscall.Credential{Uid: uint32(user.uid), Gid: uint32(user.gid)},
			AmbientCaps: []uintptr{capability},
		}
		started := make(chan error)
		go func() {
			// Secure bits belong to a thread. This one is never unlocked, so the
			// runtime runs nothing else on it.
			runtime.LockOSThread()
			// Without SECBIT_NO_SETUID_FIXUP, access(2) ignores the capability,
			// and initdb cannot find binaries kept in root's home.
			const noSetuidFixup = 1 << 2
			if err := unix.Prctl(unix.PR_SET_SECUREBITS, noSetuidFixup, 0, 0, 0); err != nil {
				started <- err
				return
			}
			started <- cmd.Start()
		}()
		return <-started
	}
	return account{name: fmt.Sprintf("as user %d with %s", user.uid, name), files: &user, start: start}
}
