//! The control-flow graph, shaded by frequency.
//!
//! A block lies one layer below the lowest of those that lead forward to it. It has a column to itself
//! from the first of them down, so no forward edge runs through a block. The hottest path keeps left.

use std::collections::BTreeSet;

use chordal::explain::{Overhead, Piece};
use chordal::{Block, Id};
use maud::{Markup, html};

use super::subject::{Subject, amount};

/// With more blocks than this, they are drawn small and without names.
const FEW: usize = 120;
const MARGIN: usize = 26;

/// Sizes in pixels, across and down.
struct Scale {
    block: [usize; 2],
    step: [usize; 2],
}

#[derive(Clone, Copy, Default)]
struct Node {
    layer: usize,
    column: Option<usize>,
    cost: f64,
    saves: bool,
}

pub fn graph(subject: &Subject) -> Markup {
    let (function, shade) = (subject.function, subject.shades());
    let blocks: Vec<&Piece> =
        subject.explanation.pieces.iter().filter(|it| it.edge.is_none()).collect();
    let mut nodes = lay_out(subject, &blocks);
    for charge in &subject.explanation.charges {
        let node = &mut nodes[subject.explanation.piece(charge.line).block.index()];
        node.cost += charge.cost();
        node.saves |= charge.overhead == Overhead::Save;
    }
    let has_names = blocks.len() <= FEW;
    let Scale { block: [width, height], step } = match has_names {
        true => Scale { block: [48, 16], step: [56, 32] },
        false => Scale { block: [14, 8], step: [18, 16] },
    };
    let corner =
        |node: Node| (MARGIN + node.column.unwrap_or(0) * step[0], 8 + node.layer * step[1]);
    let (mut forward, mut backward) = (String::new(), String::new());
    for from in blocks.iter().filter(|piece| piece.frequency > 0.0).map(|piece| piece.block) {
        for to in function.edges(from).map(|edge| function.successor(edge).block) {
            let [(x0, y0), (x1, y1)] = [from, to].map(|block| corner(nodes[block.index()]));
            if y1 > y0 {
                let (x0, x1, y0, bend) =
                    (x0 + width / 2, x1 + width / 2, y0 + height, step[1] - height);
                forward += &format!("M{x0} {y0}C{x0} {0} {x1} {y0} {x1} {0}V{y1}", y0 + bend);
            } else {
                let left = x0.min(x1) - (8 + (y0 - y1) / 16).min(MARGIN - 2);
                backward += &format!("M{x0} {}H{left}V{}H{x1}", y0 + height - 2, y1 + 2);
            }
        }
    }
    let (right, bottom) =
        nodes.iter().map(|&node| corner(node)).fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
    html! {
        svg width=(right + step[0]) height=(bottom + step[1]) {
            path.edge d=(forward) {}
            path.edge.back d=(backward) {}
            @for (piece, &node) in blocks.iter().zip(&nodes) {
                @let ((x, y), name) = (corner(node), subject.block_name(piece.block));
                a href={ "#" (subject.anchor(piece.block)) } class=(shade(piece.frequency)) {
                    title { (name) ": " (amount(piece.frequency)) "× a call, cost " (amount(node.cost)) }
                    rect.costly[node.cost * 20.0 > subject.stats.cost] x=(x) y=(y) width=(width) height=(height) {}
                    @if has_names { text x=(x + width / 2) y=(y + 12) { (name.chars().take(7).collect::<String>()) } }
                    @if node.saves { circle cx=(x + width) cy=(y) r="4" {} }
                }
            }
        }
    }
}

fn lay_out(subject: &Subject, blocks: &[&Piece]) -> Vec<Node> {
    let (function, frequencies) = (subject.function, &subject.explanation.edge_frequencies);
    let onward = |from: Block| {
        let mut edges: Vec<_> = function.edges(from).collect();
        edges.sort_by(|a, b| frequencies[b.index()].total_cmp(&frequencies[a.index()]));
        let successors = edges.into_iter().map(|edge| function.successor(edge).block.index());
        successors.filter(move |&to| blocks[to].rank > blocks[from.index()].rank)
    };
    let mut nodes = vec![Node::default(); blocks.len()];
    let mut order: Vec<Block> = function.blocks().collect();
    order.sort_by_key(|block| blocks[block.index()].rank);
    for &block in &order {
        let below = nodes[block.index()].layer + 1;
        onward(block).for_each(|to| nodes[to].layer = nodes[to].layer.max(below));
    }
    order.sort_by_key(|block| nodes[block.index()].layer);
    let mut free: BTreeSet<usize> = (0..=blocks.len()).collect();
    let layers: Vec<&[Block]> =
        order.chunk_by(|a, b| nodes[a.index()].layer == nodes[b.index()].layer).collect();
    for layer in layers {
        let mut columns = Vec::new();
        for &block in layer {
            let column = &mut nodes[block.index()].column;
            *column = column.or_else(|| free.pop_first());
            columns.extend(column.map(|column| (column, block)));
        }
        columns.sort_unstable();
        free.extend(columns.iter().map(|&(column, _)| column));
        for to in columns.into_iter().flat_map(|(_, block)| onward(block)) {
            nodes[to].column = nodes[to].column.or_else(|| free.pop_first());
        }
    }
    nodes
}
