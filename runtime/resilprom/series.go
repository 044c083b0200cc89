package resilprom

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/resilgen/resilgen/runtime/internal/metrics"
)

// series is a prometheus.Metric. The client's own constant metrics would need a descriptor for
// each set of label names, and would check and copy every label of every series.
type series struct {
	desc   *prometheus.Desc
	labels []*dto.LabelPair
	value  float64
	count  uint64
	form   metrics.Type
}

func (s *series) Desc() *prometheus.Desc { return s.desc }

func (s *series) Write(out *dto.Metric) error {
	out.Label = slices.Clip(s.labels) // A wrapping registerer appends to it.
	switch s.form {
	case metrics.Timer:
		out.Summary = &dto.Summary{SampleCount: &s.count, SampleSum: &s.value}
	case metrics.Counter:
		out.Counter = &dto.Counter{Value: &s.value}
	default:
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}

// A labeller makes the label pairs of one scrape, and lets series share those they have in common.
type labeller map[metrics.Label]*dto.LabelPair

func newPair(l metrics.Label) *dto.LabelPair { return &dto.LabelPair{Name: &l.Name, Value: &l.Value} }

func (labeller) ofInstance(in *metrics.Instance) []*dto.LabelPair {
	pairs := make([]*dto.LabelPair, len(in.Labels))
	for i, l := range in.Labels {
		pairs[i] = newPair(l)
	}
	return pairs
}

// with returns an instance's pairs and that of one series, sorted by name.
func (known labeller) with(pairs []*dto.LabelPair, own metrics.Label) []*dto.LabelPair {
	if own.Name == "" {
		return pairs
	}
	pair := known[own]
	if pair == nil {
		pair = newPair(own)
		known[own] = pair
	}
	at, _ := slices.BinarySearchFunc(pairs, own.Name, func(p *dto.LabelPair, name string) int { return strings.Compare(p.GetName(), name) })
	return slices.Insert(slices.Clip(pairs), at, pair)
}
