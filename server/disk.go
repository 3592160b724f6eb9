package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"
)

var (
	freeDesc = prometheus.NewDesc("remit_data_free_bytes", "Space left on the file system of the data directory.", nil, nil)
	sizeDesc = prometheus.NewDesc("remit_data_size_bytes", "Size of the file system of the data directory.", nil, nil)
)

// diskSpace measures a directory's file system at each scrape. If the directory is gone it gives no figure.
type diskSpace struct{ dir string }

func (diskSpace) Describe(to chan<- *prometheus.Desc) {
	to <- freeDesc
	to <- sizeDesc
}

func (d diskSpace) Collect(to chan<- prometheus.Metric) {
	var stat unix.Statfs_t
	if unix.Statfs(d.dir, &stat) != nil {
		return
	}
	to <- prometheus.MustNewConstMetric(freeDesc, prometheus.GaugeValue, float64(stat.Bavail)*float64(stat.Bsize))
	to <- prometheus.MustNewConstMetric(sizeDesc, prometheus.GaugeValue, float64(stat.Blocks)*float64(stat.Bsize))
}

func (s *Server) measureStorage() {
	s.metrics.MustRegister(diskSpace{s.dir}, prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "remit_database_write_failures_total", Help: "Transactions that the database failed, as it does when its disk is full.",
	}, func() float64 { return float64(s.db.FailedWrites()) }))
}
