package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
)

const certificatePeriod = time.Second

// reloadingTLS serves the certificate that is on disk, so that renewing it needs no restart.
func reloadingTLS(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	first, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, diag.WithHint(fmt.Errorf("load the TLS certificate: %w", redact.FileError(err)), "give --tls-cert and --tls-key a matching pair of PEM files")
	}
	var mu sync.Mutex
	current, read := &first, time.Now()
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) < certificatePeriod {
			return current, nil
		}
		read = time.Now()
		if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err != nil {
			log.Warn("still serving the earlier TLS certificate", "error", err)
		} else {
			current = &renewed
		}
		return current, nil
	}}, nil
}
