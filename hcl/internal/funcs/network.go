package funcs

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"strconv"
	"strings"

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

// onPrefix makes a function of a network in CIDR notation and of whole numbers.
func onPrefix(impl func(prefix netip.Prefix, numbers []*big.Int) (string, error), numbers ...string) function.Function {
	params := []function.Parameter{text("prefix")}
	for _, name := range numbers {
		params = append(params, param(name, cty.Number))
	}
	return define(cty.String, func(args []cty.Value) (cty.Value, error) {
		prefix, err := netip.ParsePrefix(args[0].AsString())
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(0, "%q is not in CIDR notation, like 10.0.0.0/16", args[0].AsString())
		}
		var whole []*big.Int
		for i, arg := range args[1:] {
			number, accuracy := arg.AsBigFloat().Int(nil)
			if accuracy != big.Exact {
				return cty.NilVal, function.NewArgErrorf(i+1, "it must be a whole number")
			}
			whole = append(whole, number)
		}
		result, err := impl(prefix.Masked(), whole)
		return cty.StringVal(result), err
	}, params...)
}

// nth gives the first address of the nth block of length bits within prefix.
func nth(prefix netip.Prefix, bits int, n *big.Int) (netip.Addr, error) {
	if n.Sign() < 0 || n.BitLen() > bits-prefix.Bits() {
		return netip.Addr{}, fmt.Errorf("the number does not fit in %s", prefix)
	}
	address := prefix.Addr().AsSlice()
	offset := new(big.Int).Lsh(n, uint(prefix.Addr().BitLen()-bits))
	result, _ := netip.AddrFromSlice(offset.Or(offset, new(big.Int).SetBytes(address)).FillBytes(address))
	return result, nil
}

var cidrHostFunc = onPrefix(func(prefix netip.Prefix, numbers []*big.Int) (string, error) {
	host, bits := numbers[0], prefix.Addr().BitLen()
	if host.Sign() < 0 { // counts back from the end
		host.Add(host, new(big.Int).Lsh(big.NewInt(1), uint(bits-prefix.Bits())))
	}
	address, err := nth(prefix, bits, host)
	return address.String(), err
}, "hostnum")

var cidrSubnetFunc = onPrefix(func(prefix netip.Prefix, numbers []*big.Int) (string, error) {
	if numbers[0].Sign() < 0 || numbers[0].Cmp(big.NewInt(int64(prefix.Addr().BitLen()-prefix.Bits()))) > 0 {
		return "", fmt.Errorf("%s cannot be made %s bits longer", prefix, numbers[0])
	}
	bits := prefix.Bits() + int(numbers[0].Int64())
	address, err := nth(prefix, bits, numbers[1])
	return netip.PrefixFrom(address, bits).String(), err
}, "newbits", "netnum")

// cidrSubnetsFunc lays subnets out one after another, each at the next address that suits its size.
var cidrSubnetsFunc = variadic(cty.List(cty.String), func(args []cty.Value) (cty.Value, error) {
	prefix, err := netip.ParsePrefix(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(0, "%q is not in CIDR notation, like 10.0.0.0/16", args[0].AsString())
	}
	if len(args) == 1 {
		return cty.ListValEmpty(cty.String), nil
	}
	var subnets []cty.Value
	room, used, one := prefix.Addr().BitLen()-prefix.Bits(), new(big.Int), big.NewInt(1)
	for i, arg := range args[1:] {
		var more int
		if err := gocty.FromCtyValue(arg, &more); err != nil || more < 1 || more > room {
			return cty.NilVal, function.NewArgErrorf(i+1, "it must be a whole number from 1 to %d", room)
		}
		size := uint(room - more)
		number := new(big.Int).Sub(used, one)
		number.Rsh(number, size).Add(number, one) // rounds up
		address, err := nth(prefix.Masked(), prefix.Bits()+more, number)
		if err != nil {
			return cty.NilVal, function.NewArgErrorf(i+1, "%s has no room left for it", prefix)
		}
		subnets = append(subnets, cty.StringVal(netip.PrefixFrom(address, prefix.Bits()+more).String()))
		used.Lsh(number.Add(number, one), size)
	}
	return cty.ListVal(subnets), nil
}, text("prefix"), param("newbits", cty.Number))

var cidrNetmaskFunc = onPrefix(func(prefix netip.Prefix, _ []*big.Int) (string, error) {
	if !prefix.Addr().Is4() {
		return "", errors.New("only IPv4 has netmasks")
	}
	return net.IP(net.CIDRMask(prefix.Bits(), 32)).String(), nil
})
