//! Buffers, sub-buffers and the memory of images.

use std::ops::Range;
use std::sync::Arc;

use ochre_abi::ImageArgument;
use ochre_agent::{HostPtr, Offset};
use ochre_blit::{Access, Backing, DeviceView, Intent, Location, Storage};

use crate::destructors::Destructors;
use crate::{Context, Result};

/// A range of a store. A sub-buffer shares its parent's, so the two can never disagree.
pub struct Buffer {
    // Fields drop in this order: the memory goes before the callbacks, and they before the parent's.
    pub(crate) store: Arc<Storage>,
    pub(crate) range: Range<usize>,
    /// How kernels see the bytes, if they are an image's. Its address is 0.
    pub(crate) image: Option<ImageArgument>,
    destructors: Destructors,
    _parent: Option<Arc<Self>>,
    context: Arc<Context>,
}

impl Buffer {
    /// A buffer of `len` bytes, which is not 0, with a copy of `initial`.
    ///
    /// # Safety
    /// `initial` has `len` bytes. So has borrowed memory, until the buffer is destroyed.
    pub unsafe fn new(
        context: &Arc<Context>,
        len: usize,
        backing: Backing,
        initial: Option<*const u8>,
    ) -> Result<Arc<Self>> {
        // SAFETY: the caller's promise.
        let store = context
            .witness(unsafe { Storage::new(&context.movers, len, backing, initial.map(HostPtr::new)) })?;
        Ok(Self::whole(context, store, len))
    }

    /// A buffer whose [`host_address`](Self::host_address) is also its address on every device.
    pub(crate) fn shared(context: &Arc<Context>, len: usize) -> Result<Arc<Self>> {
        let store = Storage::at_one_address(&context.movers, len)?;
        if !store.is_mirrored() {
            context.exposure.begin();
        }
        Ok(Self::whole(context, store, len))
    }

    fn whole(context: &Arc<Context>, store: Arc<Storage>, len: usize) -> Arc<Self> {
        let destructors = Destructors::new(context.scheduler());
        Arc::new(Self {
            store,
            range: 0..len,
            image: None,
            destructors,
            _parent: None,
            context: context.clone(),
        })
    }

    /// A sub-buffer.
    pub fn view(self: &Arc<Self>, range: Range<usize>) -> Arc<Self> {
        self.part(range, None)
    }

    /// The same bytes as an image, whose pixels all lie within them.
    pub fn as_image(self: &Arc<Self>, image: ImageArgument) -> Arc<Self> {
        self.part(0..self.len(), Some(image))
    }

    fn part(self: &Arc<Self>, range: Range<usize>, image: Option<ImageArgument>) -> Arc<Self> {
        Arc::new(Self {
            store: self.store.clone(),
            range: self.in_store(range),
            image,
            destructors: Destructors::new(self.context.scheduler()),
            _parent: Some(self.clone()),
            context: self.context.clone(),
        })
    }

    /// The number of bytes.
    #[expect(clippy::len_without_is_empty, reason = "no buffer is empty")]
    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// Where a map of the first byte appears.
    pub fn host_address(&self) -> Result<*mut u8> {
        Ok(self.store.host_address()?.as_ptr().wrapping_add(self.range.start))
    }

    /// Adds a callback for when neither the application nor a command uses the buffer.
    pub fn on_destroy(&self, callback: Box<dyn FnOnce() + Send>) {
        self.destructors.add(callback);
    }

    /// The buffer as the context's device with this index reaches it.
    pub(crate) fn region(self: &Arc<Self>, device: usize) -> Result<DeviceView> {
        Ok(self.store.view(device, Offset(self.range.start), self.clone())?)
    }

    /// How a command on the device with this index, or else on the host, uses a range. There is no
    /// need to know that where the bytes are always in place.
    #[inline]
    pub(crate) fn access(
        &self,
        range: Range<usize>,
        device: Option<usize>,
        intent: Intent,
    ) -> Option<Access> {
        self.store.needs_accesses().then(|| {
            let location = device.map_or(Location::Host, |device| self.store.location(device));
            Access { storage: self.store.clone(), range: self.in_store(range), location, intent }
        })
    }

    fn in_store(&self, range: Range<usize>) -> Range<usize> {
        self.range.start + range.start..self.range.start + range.end
    }
}
