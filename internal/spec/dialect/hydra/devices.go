package hydra

import (
	"errors"
	"fmt"
	"strings"

	"gorun/placement"
)

// A deviceChoice is the devices that a value of -bind-to or -map-by names.
type deviceChoice struct {
	placement.DeviceChoice
	// family is what the two flags must have in common.
	family string
}

const ethernet = "en"

// deviceKinds maps how the names of a family start to the kinds of its devices.
var deviceKinds = map[string][]placement.DeviceKind{
	"gpu": {placement.GPUDevice}, "pci": {placement.PCIDevice}, "hfi": {placement.OpenFabrics},
	"ib": {placement.NetworkInterface}, "hsn": {placement.NetworkInterface},
	ethernet: {placement.OtherDevice, placement.NetworkInterface, placement.OpenFabrics, placement.GPUDevice},
}

// deviceFamily returns the family of a name such as ib0, or "" if it is no device's.
func deviceFamily(name string) string {
	for family := range deviceKinds {
		if strings.HasPrefix(name, family) {
			return family
		}
	}
	if strings.HasPrefix(name, "eth") {
		return ethernet
	}
	return ""
}

// parseDevices reads the name of one device, such as ib0, or of a whole family, such as ib.
func parseDevices(name string) (deviceChoice, error) {
	if strings.HasPrefix(name, "gpu-subdev") {
		return deviceChoice{}, errors.New("gorun does not know the tiles of a GPU; use gpu")
	}
	c := deviceChoice{family: deviceFamily(name)}
	c.Kinds = deviceKinds[c.family]
	if c.family != ethernet { // for any name of this family, hydra goes round all the devices, even disks
		c.Name, c.Exact = name, name != c.family
	}
	return c, nil
}

// parsePCIAddress reads an address whose domain may be left out.
func parsePCIAddress(address string) (deviceChoice, error) {
	if strings.Count(address, ":") == 1 {
		address = "0:" + address
	}
	var domain, bus, device, function uint32
	if _, err := fmt.Sscanf(address, "%x:%x:%x.%x", &domain, &bus, &device, &function); err != nil {
		return deviceChoice{}, errors.New("the form is pci:ADDRESS, as in pci:0000:3b:00.0")
	}
	name := fmt.Sprintf("%04x:%02x:%02x.%x", domain, bus, device, function)
	return deviceChoice{placement.DeviceChoice{Kinds: deviceKinds["pci"], Name: name, Exact: true}, name}, nil
}
