// Command ringfence runs the service, and is the operator's and loader's way in to it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/ringfence/ringfence/migrations"
)

type commands struct {
	Version kong.VersionFlag `env:"-" help:"Print the version, and the schema that it expects."`
	demoCommands
	Serve  serveCommand `cmd:"" help:"Run the service."`
	Tenant struct {
		Create tenantCreateCommand `cmd:"" help:"Make a tenant and its first admin. Works while serve runs."`
	} `cmd:"" help:"Keep tenants: the firms or sets that share this deployment."`
	Token   tokenCommand   `cmd:"" help:"Print a bearer token for a person."`
	Link    linkCommand    `cmd:"" help:"Print a link that signs a person in to the pages, once."`
	Walls   wallsCommands  `cmd:"" help:"Import and export lists of people, matters, clearances and screens."`
	Reindex reindexCommand `cmd:"" help:"Rebuild the index in Qdrant, or move between it and the built-in one. Works while serve runs."`
	credentialCommands
	backupCommands
	Keys keysCommands `cmd:"" help:"List, rotate and retire the keys that sign tokens, receipts and checkpoints."`
	loaderCommands
	Ask askCommand `cmd:"" help:"Ask a running server a question, and store the answer."`
	reviewerCommands
	Receipt struct {
		Verify receiptVerifyCommand `cmd:"" help:"Check a use or act receipt offline, and print what it says."`
	} `cmd:"" help:"Work with signed receipts."`
}

const defaultAddress = "127.0.0.1:8420"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	command := kong.Parse(new(commands), kong.Name("ringfence"), kong.DefaultEnvars("RINGFENCE"),
		kong.Description("Retrieval and stored answers that stay inside a law firm's walls. Start with: ringfence demo"),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Vars{"address": defaultAddress, "version": version()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.ShortUsageOnError())
	command.FatalIfErrorf(command.Run())
}

func version() string {
	build, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("ringfence %s, schema %d", build.Main.Version, migrations.Latest())
}
