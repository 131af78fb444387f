package memory

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
)

// Bits is the length of a Vector.
const Bits = 512

// Vector is an embedding reduced to the side it falls on of each of 512 fixed random planes
// (SimHash). The share of bits in which two differ estimates the angle between their embeddings.
// Whatever the embedder, it is small to hold and quick to index, and its distances are integers, on
// which both databases agree exactly.
type Vector [Bits / 8]byte

// Embedding is a vector and the name of what made it. Vectors of two embedders cannot be compared.
type Embedding struct {
	Embedder string
	Vector   Vector
}

// Distance counts the bits that differ.
func (v *Vector) Distance(other *Vector) int {
	distance := 0
	for i := 0; i < len(v); i += 8 {
		distance += bits.OnesCount64(binary.LittleEndian.Uint64(v[i:]) ^ binary.LittleEndian.Uint64(other[i:]))
	}
	return distance
}

// similarityAt estimates the cosine similarity of two embeddings whose vectors are distance apart.
func similarityAt(distance int) float64 { return math.Cos(math.Pi * float64(distance) / Bits) }

// distanceAt is the inverse of similarityAt.
func distanceAt(similarity float64) int { return int(math.Acos(similarity) / math.Pi * Bits) }

// features is an embedding of unit length, by axis.
type features map[uint64]float64

// vector sums in integers, so that the result depends on neither the map's order nor the processor.
func (f features) vector() Vector {
	var sums [Bits]int64
	for axis, value := range f {
		weight := int64(math.Round(value * (1 << 20)))
		planes := rand.NewPCG(axis, axis)
		for i := 0; i < Bits; i += 8 {
			random := planes.Uint64()
			for j := range 8 {
				sums[i+j] += weight * int64(int8(random>>(8*j))|1)
			}
		}
	}
	var v Vector
	for i, sum := range sums {
		if sum > 0 {
			v[i/8] |= 1 << (i % 8)
		}
	}
	return v
}

// cosine is exact to a thousandth, which hides the order of summing.
func (f features) cosine(other features) float64 {
	var dot float64
	for axis, value := range f {
		dot += value * other[axis]
	}
	return math.Round(dot*1000) / 1000
}

// scaled sets f's length, unless that is zero.
func (f features) scaled(length float64) features {
	var squares float64
	for _, value := range f {
		squares += value * value
	}
	if squares > 0 {
		for axis := range f {
			f[axis] *= length / math.Sqrt(squares)
		}
	}
	return f
}

func denseFeatures(values []float64) features {
	f := make(features, len(values))
	for axis, value := range values {
		f[uint64(axis)] = value
	}
	return f.scaled(1)
}
