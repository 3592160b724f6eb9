package bundles

import "github.com/remit/remit/bundles/internal/engine"

// Inventory holds the other objects that rules can see, as
// data.inventory.cluster[apiVersion][kind][name] and
// data.inventory.namespace[namespace][apiVersion][kind][name].
// It is safe for concurrent use.
type Inventory struct{ tree engine.Inventory }

// NewInventory returns an inventory of the given objects.
func NewInventory(objects ...Object) *Inventory {
	inv := &Inventory{}
	for _, o := range objects {
		inv.Put(o)
	}
	return inv
}

// Put adds an object or replaces its namesake. The caller must not change it afterwards.
func (inv *Inventory) Put(o Object) { inv.tree.Put(o.Ref().inventoryPath(), o.anonymous()) }

// Delete removes an object, if it is there.
func (inv *Inventory) Delete(ref ObjectRef) { inv.tree.Put(ref.inventoryPath(), nil) }

func (inv *Inventory) engine() *engine.Inventory {
	if inv == nil {
		return nil
	}
	return &inv.tree
}

func (inv *Inventory) namespace(name string) Object {
	return inv.engine().Get(ObjectRef{APIVersion: "v1", Kind: "Namespace", Name: name}.inventoryPath())
}

func (r ObjectRef) inventoryPath() []string {
	if r.Namespace == "" || r.isNamespace() {
		return []string{"cluster", r.APIVersion, r.Kind, r.Name}
	}
	return []string{"namespace", r.Namespace, r.APIVersion, r.Kind, r.Name}
}
