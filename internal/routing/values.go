package routing

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/yamldoc"
)

// Secret says where a secret is: in an environment variable, or in a file.
type Secret struct {
	Env  string `json:"env"`
	File string `json:"file"`
}

// IsSet reports whether the configuration names the secret.
func (s Secret) IsSet() bool { return s != Secret{} }

// Read returns a secret's present value, or "" for one that is not set.
func (c *Config) Read(s Secret) (string, error) { return s.ReadIn(c.dir) }

// ReadIn is [Config.Read] for a secret whose file's name starts from dir.
func (s Secret) ReadIn(dir string) (string, error) {
	if !s.IsSet() {
		return "", nil
	}
	place, value := "the environment variable "+s.Env, []byte(os.Getenv(s.Env))
	if _, exists := os.LookupEnv(s.Env); !exists && s.Env != strings.ToUpper(s.Env) {
		// Many tokens would be valid names, but few are in capitals as variables are.
		place = "the environment variable " + redact.HiddenName
	}
	if s.File != "" {
		if place = s.File; !filepath.IsAbs(place) {
			place = filepath.Join(dir, place)
		}
		raw, err := os.ReadFile(place)
		if failed, ok := errors.AsType[*fs.PathError](err); ok && redact.FileName(s.File) != s.File {
			failed.Path = s.File // The folder that was put before it would make it pass for a path.
		}
		if err != nil {
			return "", redact.FileError(err)
		}
		if value, err = yamldoc.Text(raw); err != nil {
			return "", fmt.Errorf("%s is not text", place)
		}
	}
	if text := strings.TrimSpace(string(value)); text != "" {
		return text, nil
	}
	return "", diag.WithHint(fmt.Errorf("%s is empty", place), "put the secret in it, or name another place for it")
}

const day = 24 * time.Hour

// Duration is written as Go writes one, or as a number of days: 30s, 5m, 90d.
type Duration time.Duration

// UnmarshalJSON reads the text of a duration.
func (d *Duration) UnmarshalJSON(raw []byte) error {
	text := string(raw)
	_ = json.Unmarshal(raw, &text) // A number stays as it was written.
	value, err := time.ParseDuration(text)
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		value = time.Duration(days) * day
	}
	if err != nil || value < 0 {
		return diag.WithHint(errors.New(strconv.Quote(text)+" is not a length of time"), "give it a unit, as in 30s, 5m, 12h or 90d")
	}
	*d = Duration(value)
	return nil
}
