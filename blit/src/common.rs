//! Host memory that every device of a context reaches at the host's own address.

use std::ops::Range;
use std::sync::Arc;

use ochre_agent::{Error, ErrorKind, Memory, Pool, Result, os};

use crate::Mover;

pub(crate) struct Common {
    movers: Arc<[Arc<Mover>]>,
    pages: Range<usize>,
    // Fields drop in this order: the pins go before the memory.
    _pins: Vec<Box<dyn Memory>>,
    _memory: Box<dyn Memory>,
}

impl Common {
    /// Some drivers keep the address only of memory that they allocated, so each GPU gets its turn
    /// to be the one that does.
    pub fn new(movers: &Arc<[Arc<Mover>]>, len: usize) -> Result<Self> {
        let len = len.next_multiple_of(os::PAGE);
        let mut outcome = None;
        for owner in gpus(movers) {
            let memory = owner.agent().allocate(Pool::Host, len);
            match memory.and_then(|memory| Self::spread(movers, memory, len, Some(owner))) {
                Ok(common) => return Ok(common),
                Err(error) => outcome = Some(Err(error)),
            }
        }
        outcome.unwrap_or_else(|| Self::spread(movers, Box::new(os::Block::new(len, os::PAGE)?), len, None))
    }

    fn spread(
        movers: &Arc<[Arc<Mover>]>,
        memory: Box<dyn Memory>,
        len: usize,
        owner: Option<&Arc<Mover>>,
    ) -> Result<Self> {
        let pages = memory.host() as usize..memory.host() as usize + len;
        let others = gpus(movers).filter(|&mover| !owner.is_some_and(|owner| Arc::ptr_eq(owner, mover)));
        let strangers = others.filter(|mover| memory.share_with(&**mover.agent()).is_err());
        // SAFETY: the result keeps the pages until the pins have gone.
        let pins = strangers.map(|mover| unsafe { mover.agent().pin(pages.clone()) });
        let pins = pins.collect::<Result<Vec<_>>>()?;
        if pins.iter().chain([&memory]).any(|reached| reached.address() != pages.start as u64) {
            return Err(Error::new(ErrorKind::Refused, "a device reaches host memory at other addresses"));
        }
        gpus(movers).for_each(|mover| mover.pins.remember(pages.clone(), pages.start));
        Ok(Self { movers: movers.clone(), pages, _pins: pins, _memory: memory })
    }
}

fn gpus(movers: &[Arc<Mover>]) -> impl Iterator<Item = &Arc<Mover>> {
    movers.iter().filter(|mover| !mover.terms.host_memory)
}

impl Memory for Common {
    fn address(&self) -> u64 {
        self.pages.start as u64
    }

    fn host(&self) -> *mut u8 {
        self.pages.start as *mut u8
    }
}

impl Drop for Common {
    fn drop(&mut self) {
        gpus(&self.movers).for_each(|mover| mover.pins.forget(self.pages.clone()));
    }
}
