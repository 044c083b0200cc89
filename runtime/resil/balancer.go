package resil

import (
	"github.com/resilgen/resilgen/internal/settings"
	"github.com/resilgen/resilgen/runtime/internal/keyed"
)

type balancerSpec struct{}

func newBalancerSpec(settings.Values) *balancerSpec { return &balancerSpec{} }

func (*balancerSpec) create(id identity) instance { return &balancerPolicy{id} }

func (*balancerSpec) update(instance) {}

type balancerPolicy struct{ identity }

func (*balancerPolicy) worth() keyed.Worth { return keyed.Blank }

func (*balancerPolicy) addTo(*Snapshot) {}
