//! Unbalanced Tree Search.

use std::mem::MaybeUninit;

/// OpenSSL's SHA_CTX. Its one-call SHA1 looks the algorithm up each time, which costs more than the hash.
type ShaContext = [u32; 24];

#[link(name = "crypto")]
extern "C" {
    fn SHA1_Init(c: *mut ShaContext) -> i32;
    fn SHA1_Update(c: *mut ShaContext, data: *const u8, len: usize) -> i32;
    fn SHA1_Final(digest: *mut u8, c: *mut ShaContext) -> i32;
}

/// Returns SHA-1(prefix ‖ BE32(i)), for a prefix of at most 20 bytes.
fn derive(prefix: &[u8], i: u32) -> [u8; 20] {
    let (mut message, n) = ([0; 24], prefix.len());
    message[..n].copy_from_slice(prefix);
    message[n..n + 4].copy_from_slice(&i.to_be_bytes());
    let (mut context, mut digest) = (MaybeUninit::uninit(), [0; 20]);
    // SAFETY: SHA1_Init fills the context, and both buffers are as long as the calls need.
    unsafe {
        SHA1_Init(context.as_mut_ptr());
        SHA1_Update(context.as_mut_ptr(), message.as_ptr(), n + 4);
        SHA1_Final(digest.as_mut_ptr(), context.as_mut_ptr());
    }
    digest
}

pub enum Tree {
    Geometric { depth: u32 },
    Binomial { root_children: u32 },
}

struct Node {
    state: [u8; 20],
    depth: u32,
}

impl Node {
    fn child(&self, i: u32) -> Node {
        Node { state: derive(&self.state, i), depth: self.depth + 1 }
    }
}

struct Count {
    nodes: u64,
    leaves: u64,
    depth: u32,
}

impl Count {
    fn plus(self, o: Count) -> Count {
        Count { nodes: self.nodes + o.nodes, leaves: self.leaves + o.leaves, depth: self.depth.max(o.depth) }
    }
}

impl Tree {
    pub fn t1(depth: u32) -> Tree {
        Tree::Geometric { depth }
    }

    pub fn t3(root_children: u32) -> Tree {
        Tree::Binomial { root_children }
    }

    fn children(&self, n: &Node) -> u32 {
        let bits = u32::from_be_bytes(n.state[16..].try_into().unwrap()) & 0x7fff_ffff;
        let u = f64::from(bits) / 2147483648.0;
        match *self {
            Tree::Geometric { depth } if n.depth >= depth => 0,
            Tree::Geometric { .. } => (((1.0 - u).ln() / 0.8f64.ln()) as u32).min(100),
            Tree::Binomial { root_children } if n.depth == 0 => root_children,
            Tree::Binomial { .. } if u < 0.124875 => 8,
            Tree::Binomial { .. } => 0,
        }
    }

    fn visit(&self, n: &Node) -> Count {
        match self.children(n) {
            0 => Count { nodes: 1, leaves: 1, depth: n.depth },
            k => {
                let below = self.visit_children(n, 0, k);
                Count { nodes: below.nodes + 1, ..below }
            }
        }
    }

    fn visit_serially(&self, n: &Node) -> Count {
        let k = self.children(n);
        let own = Count { nodes: 1, leaves: u64::from(k == 0), depth: n.depth };
        (0..k).fold(own, |count, i| count.plus(self.visit_serially(&n.child(i))))
    }

    fn visit_children(&self, parent: &Node, lo: u32, hi: u32) -> Count {
        if hi - lo == 1 {
            return self.visit(&parent.child(lo));
        }
        let mid = (lo + hi) / 2;
        let (a, b) = rayon::join(|| self.visit_children(parent, lo, mid), || self.visit_children(parent, mid, hi));
        a.plus(b)
    }
}

/// Returns depth, leaves and nodes side by side in one decimal number.
pub fn search(tree: &Tree, serial: bool) -> u64 {
    let seed = match tree {
        Tree::Geometric { .. } => 19,
        Tree::Binomial { .. } => 42,
    };
    let root = Node { state: derive(&[0; 16], seed), depth: 0 };
    let c = if serial { tree.visit_serially(&root) } else { tree.visit(&root) };
    (u64::from(c.depth) * 10_000_000 + c.leaves) * 10_000_000 + c.nodes
}
