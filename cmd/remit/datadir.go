package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server"
)

// checkDataDir catches a mistyped --data, which would give a token that no server knows.
// The first token may be made before the server first starts, so with mayCreate a
// new database is refused only if there is one nearby, and otherwise announced.
func checkDataDir(cmd *cobra.Command, storage server.Storage, mayCreate bool) error {
	missing, nearby := storage.Missing()
	if !missing {
		return nil
	}
	err := fmt.Errorf("%s holds no database", storage.DataDir)
	switch {
	case nearby != "" && mayCreate:
		return diag.WithHint(err, fmt.Sprintf("did you mean --data %s, which holds one? For another server, give it an empty folder that exists", nearby))
	case nearby != "":
		return diag.WithHint(err, fmt.Sprintf("did you mean --data %s, which holds one?", nearby))
	case !mayCreate:
		return diag.WithHint(err, "give --data the folder that remit serve uses")
	}
	cmd.PrintErrln(printable(fmt.Sprintf("warning: %v, so a new one is made; the token works only for a server that is started with this --data", err)))
	return nil
}
