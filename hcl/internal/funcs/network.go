package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/apparentlymart/go-cidr/cidr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/gocty"
)

var hostPortFunc = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	host := args[0].AsString()
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	if _, err := netip.ParseAddr(host); err != nil && (host == "" || strings.ContainsAny(host, ":/[]@ \t\r\n")) {
		return cty.NilVal, function.NewArgErrorf(0, "%q is neither a host name nor an IP address", host)
	}
	var port uint16
	if err := gocty.FromCtyValue(args[1], &port); err != nil || port == 0 || !args[1].AsBigFloat().IsInt() {
		return cty.NilVal, function.NewArgErrorf(1, "a port is a whole number from 1 to 65535")
	}
	return cty.StringVal(net.JoinHostPort(host, strconv.Itoa(int(port)))), nil
}, text("host"), param("port", cty.Number))

// The CIDR functions call go-cidr directly. Those of go-cty-funcs cannot lengthen a prefix by more than 32 bits.

// onNetwork makes a function whose arguments are a network in CIDR notation and whole numbers.
func onNetwork(impl func(network *net.IPNet, numbers []*big.Int) (cty.Value, error)) func([]cty.Value) (cty.Value, error) {
	return func(args []cty.Value) (cty.Value, error) {
		_, network, err := net.ParseCIDR(args[0].AsString())
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "%q is not in CIDR notation, like 10.0.0.0/16", args[0].AsString())
		}
		var numbers []*big.Int
		for i, arg := range args[1:] {
			number, accuracy := arg.AsBigFloat().Int(nil)
			if accuracy != big.Exact {
				return cty.NilVal, function.NewArgErrorf(i+1, "it must be a whole number")
			}
			numbers = append(numbers, number)
		}
		return impl(network, numbers)
	}
}

// lengthen returns the length of a network's prefix with newBits added, which must be at least least.
func lengthen(network *net.IPNet, newBits *big.Int, least int64) (int, error) {
	length, most := network.Mask.Size()
	if !newBits.IsInt64() || newBits.Int64() < least || newBits.Int64() > int64(most-length) {
		return 0, fmt.Errorf("%s cannot be made %s bits longer", network, newBits)
	}
	return length + int(newBits.Int64()), nil
}

var cidrHostFunc = define(cty.String, onNetwork(func(network *net.IPNet, numbers []*big.Int) (cty.Value, error) {
	address, err := cidr.HostBig(network, numbers[0])
	if err != nil {
		return cty.NilVal, fmt.Errorf("the number does not fit in %s", network)
	}
	return cty.StringVal(address.String()), nil
}), text("prefix"), param("hostnum", cty.Number))

var cidrSubnetFunc = define(cty.String, onNetwork(func(network *net.IPNet, numbers []*big.Int) (cty.Value, error) {
	if _, err := lengthen(network, numbers[0], 0); err != nil {
		return cty.NilVal, err
	}
	newBits, number := int(numbers[0].Int64()), numbers[1]
	if number.Sign() < 0 || number.BitLen() > newBits {
		return cty.NilVal, fmt.Errorf("the number does not fit in %s", network)
	}
	subnet, err := cidr.SubnetBig(network, newBits, number)
	return cty.StringVal(subnet.String()), err
}), text("prefix"), param("newbits", cty.Number), param("netnum", cty.Number))

// cidrSubnetsFunc places subnets one after another, each at the next address that suits its size.
var cidrSubnetsFunc = variadic(cty.List(cty.String), onNetwork(func(network *net.IPNet, numbers []*big.Int) (cty.Value, error) {
	if len(numbers) == 0 {
		return cty.ListValEmpty(cty.String), nil
	}
	var subnets []cty.Value
	var subnet *net.IPNet
	for i, newBits := range numbers {
		length, err := lengthen(network, newBits, 1)
		if err != nil {
			return cty.NilVal, function.NewArgError(i+1, err)
		}
		wrapped := false
		if subnet == nil {
			subnet = &net.IPNet{IP: network.IP, Mask: net.CIDRMask(length, 8*len(network.Mask))}
		} else if subnet, wrapped = cidr.NextSubnet(subnet, length); wrapped || !network.Contains(subnet.IP) {
			return cty.NilVal, function.NewArgErrorf(i+1, "%s has no room left for it", network)
		}
		subnets = append(subnets, cty.StringVal(subnet.String()))
	}
	return cty.ListVal(subnets), nil
}), text("prefix"), param("newbits", cty.Number))

var cidrNetmaskFunc = define(cty.String, onNetwork(func(network *net.IPNet, _ []*big.Int) (cty.Value, error) {
	if len(network.Mask) != net.IPv4len {
		return cty.NilVal, errors.New("only IPv4 has netmasks")
	}
	return cty.StringVal(net.IP(network.Mask).String()), nil
}), text("prefix"))
