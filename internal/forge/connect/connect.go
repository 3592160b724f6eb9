// Package connect opens the client for a kind of forge.
package connect

import (
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/gitea"
	"github.com/remit/remit/internal/forge/github"
	"github.com/remit/remit/internal/forge/gitlab"
)

// Open checks the configuration and returns its client. It makes no request.
func Open(config forge.Config) (forge.Client, error) {
	config, err := config.Normalize()
	if err != nil {
		return nil, err
	}
	if config.TeamsToken == "" {
		config.TeamsToken = config.Token
	}
	switch config.Kind {
	case forge.GitHub:
		return github.New(config)
	case forge.GitLab:
		return gitlab.New(config)
	default:
		return gitea.New(config), nil
	}
}
